"""Why a case changed: the function, the dependency and the output behind it."""
