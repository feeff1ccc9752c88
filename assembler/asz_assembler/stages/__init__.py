"""The eight stages of assembly, one file each. `asz_assembler.assembly` runs them in order."""
