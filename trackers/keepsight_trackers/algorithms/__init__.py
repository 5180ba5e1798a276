"""One module or package per tracker; its name, with dashes for underscores, is the tracker's."""
