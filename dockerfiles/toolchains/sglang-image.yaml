extends: on-ubuntu
about: SGLang's released ROCm images, one for each arch
prebuilt: true
# `any` is whichever version the base holds.
pins: {torch: any, aiter: any}
# Only root may enter it, so for anyone else a mistyped command would fail as forbidden instead of not found.
off_path: [/root/.cargo/bin]
