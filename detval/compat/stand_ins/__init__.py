"""Other packages' names, defaults and rules, over the one `COCO` and `COCOeval`."""
