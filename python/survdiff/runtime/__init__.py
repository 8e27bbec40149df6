"""Where and how a job runs: device, threads, random streams, progress and files."""
