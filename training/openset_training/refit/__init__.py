"""Changes to a trained model that leave its network as it is."""
