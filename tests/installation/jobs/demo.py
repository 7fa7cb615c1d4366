import subprocess
import sys

shown = subprocess.check_output([sys.executable, '-m', 'examples.demo'], encoding='utf-8')
assert 'All three SDKs enforced the same 5 verdicts.' in shown
