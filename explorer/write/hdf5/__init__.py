"""The part of writing that needs libhdf5. The parent process imports only `blueprint` and `calls`."""
