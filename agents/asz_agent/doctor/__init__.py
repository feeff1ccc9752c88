"""The checks of `asz-agent doctor`, most of which `asz doctor` shares. None of them changes anything."""
