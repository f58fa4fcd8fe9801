"""The remote back end: `ostraca.v1`, its messages, and connections that try calls again."""
