#!/usr/bin/env python
from agentweb.project.cli import main

if __name__ == "__main__":
    main()
