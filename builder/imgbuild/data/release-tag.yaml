# The components whose versions a release's tag shows, where the image has them.
components: [torch, vllm, sglang]
