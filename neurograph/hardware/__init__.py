"""Device profiles, the energy and latency model, the fit check and the GPU meter."""
