"""The kernels of a study: a world writes a tape, policies play it, and their choices are tallied.

Each kernel takes episodes `start` to `stop`, `width` at a time, from arrays that store them in
blocks of `block` lanes. On a CPU the two are equal. On a GPU each thread takes one episode.
"""
