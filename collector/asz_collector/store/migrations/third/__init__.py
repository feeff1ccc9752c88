"""The changes of revision 0003, a module for each group of tables. The groups do not depend on each other."""
