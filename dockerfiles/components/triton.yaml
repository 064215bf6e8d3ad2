imports: [triton]
jit: true
