"""The methods that `method=` names. clx/stages/fit.py says what a method is."""
