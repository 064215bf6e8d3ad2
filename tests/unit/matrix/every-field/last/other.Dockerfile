USER nobody
