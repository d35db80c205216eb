"""Options become frozen specs here, once. No package below `api` sees an Options object."""
