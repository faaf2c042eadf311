"""For each kind of component: what it takes and gives, and how another plugin calls it."""
