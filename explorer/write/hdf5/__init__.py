"""The part of writing that needs libhdf5. All but `blueprint` runs in the child process."""
