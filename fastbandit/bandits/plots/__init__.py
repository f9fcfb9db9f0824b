"""The pictures behind the `plot` methods. Importing a module here imports matplotlib."""
