"""The demos, in the order of a course."""

from rtfilter.errors import RtfilterError
from rtfilter.lab.adaline import Adaline
from rtfilter.lab.autoencoder import Autoencoder
from rtfilter.lab.demo import Demo
from rtfilter.lab.ecg_hum import EcgHum
from rtfilter.lab.fetal_ecg import FetalEcg
from rtfilter.lab.gmdh_demos import Equaliser, GmdhCar, GmdhSine
from rtfilter.lab.hopfield import Hopfield
from rtfilter.lab.nonlinear import Nonlinear
from rtfilter.lab.pca import PrincipalComponents
from rtfilter.lab.pilot import Pilot
from rtfilter.lab.prediction import Prediction
from rtfilter.lab.som import SelfOrganisingMap
from rtfilter.lab.system_id import SystemIdentification

DEMOS: dict[str, type[Demo]] = {
    demo.name: demo
    for demo in (
        Adaline,
        SystemIdentification,
        Prediction,
        Pilot,
        EcgHum,
        FetalEcg,
        GmdhSine,
        GmdhCar,
        Equaliser,
        Nonlinear,
        Autoencoder,
        PrincipalComponents,
        Hopfield,
        SelfOrganisingMap,
    )
}


def demo_class(name: str) -> type[Demo]:
    if name.lower() not in DEMOS:
        raise RtfilterError(f"there is no demo {name!r:.60}; the demos are {', '.join(DEMOS)}")
    return DEMOS[name.lower()]
