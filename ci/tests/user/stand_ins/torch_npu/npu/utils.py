def get_soc_version():
    """The 910B3's. From 220 on, mmengine trains in float32."""
    return 222
