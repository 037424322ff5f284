"""Makes a model that is right in FP32 right in FP16 too."""
