// For the wheel only: setuptools takes no source from outside the project.
#include <nb_combined.cpp>
