"""Record what a case uses. A traced process is never measured."""
