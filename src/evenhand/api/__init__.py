"""The public functions and classes. Each turns its keywords into a job's options, and hands them to the job."""
