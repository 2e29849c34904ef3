"""The cards for the Hub, shipped in the wheel as `voice_disorder.hub_cards`."""
