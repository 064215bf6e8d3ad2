working_dir: ./
