"""One page for each job: its public function, then its steps in order."""
