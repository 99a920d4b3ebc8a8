"""The four ops on one scene, forward and backward, as a perception model would run them."""
