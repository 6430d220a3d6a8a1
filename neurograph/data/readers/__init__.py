"""One file a format. A reader gives tables or arrays, and leaves their meaning to the Schema."""
