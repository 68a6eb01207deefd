# What tools/export-model needs. It is part of the cpu variant, which takes its LibTorch from this PyTorch.
# For the cuda variant it is a side environment.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.13.0=cpu_mkl*
  - torchvision=0.28.0=cpu*
  - transformers=5.17
  - timm # DETR's backbone
  - pillow
