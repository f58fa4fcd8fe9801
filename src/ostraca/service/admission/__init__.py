"""Which calls run when: app profiles, their shares and limits, and bounded memory."""
