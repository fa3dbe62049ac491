"""The entry point of every Python test."""

import os
import sys

import pytest

sys.exit(pytest.main(["-q", "--rootdir=.", f"--basetemp={os.environ['TEST_TMPDIR']}/pytest", *sys.argv[1:]]))
