"""The providers' protocols: each module reads one kind of request and writes its replies."""
