"""From a syntax tree to a plan, with every name resolved and every type checked."""
