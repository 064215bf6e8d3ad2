# What a GPU mask does to a component. `run` says it when it must set a mask for an image that has the component.
verl: verl's vLLM rollout can stop at its start, unless the image was built with imgbuild's edit to verl
