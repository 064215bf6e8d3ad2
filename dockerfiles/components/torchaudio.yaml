imports: [torchaudio]
