"""GoogleSQL for Bigtable. Text becomes syntax, then a typed plan, then a pipeline of operators."""
