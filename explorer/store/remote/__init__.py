"""Files behind URLs. A library's own message can hold a signed URL, so none is passed on."""
