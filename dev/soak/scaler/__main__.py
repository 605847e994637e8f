import logging

from dev.soak import runner
from dev.soak.scaler.judges import verdict
from dev.soak.scaler.play import play
from dev.soak.scaler.story import draw

logging.disable()
runner.main("scaler", lambda seed: verdict(play(draw(seed))))
