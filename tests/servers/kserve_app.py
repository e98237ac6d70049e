"""Serves model.joblib with the kserve package, on the loopback port that is given. It runs in `.venv-kserve`."""

import sys

import joblib
import kserve
import uvicorn
from kserve.model_server import app
from kserve.protocol.rest.server import RESTServer
from kserve.utils.utils import get_predict_input, get_predict_response


class Predictor(kserve.Model):
    """Reads requests and writes replies with the two functions that KServe's own model servers use."""

    def __init__(self, name, answer):
        super().__init__(name)
        self._answer = answer
        self.ready = True

    def predict(self, payload, headers=None):
        return get_predict_response(payload, self._answer(get_predict_input(payload)), self.name)


pipeline = joblib.load("model.joblib")
server = kserve.ModelServer(enable_grpc=False)
server.register_model(Predictor("labels", pipeline.predict))
server.register_model(Predictor("scores", pipeline.predict_proba))

# `server.start` would listen on every interface, and has no option for the host.
port = int(sys.argv[1])
RESTServer(app, server.dataplane, server.model_repository_extension, port).create_application()
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
