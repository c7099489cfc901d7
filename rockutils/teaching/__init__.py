"""The virtual microscope and the other widgets."""
