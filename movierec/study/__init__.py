"""The study's replication, and its method compared with `also_liked` on held-out users."""
