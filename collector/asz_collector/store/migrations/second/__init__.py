"""The changes of revision 0002, a module for each group of tables."""
