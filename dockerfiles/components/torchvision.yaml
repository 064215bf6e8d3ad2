imports: [torchvision]
