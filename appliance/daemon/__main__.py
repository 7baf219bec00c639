"""How the watchdog starts a child, or a litter of them: `python -m appliance.daemon NAME...`."""

import gc
import os
import sys

if __name__ == "__main__":
    gc.disable()  # Until the imports are done. They leave next to no garbage, and looking for it slows them by a tenth.
    from appliance.daemon.child import Inheritance, main
    from appliance.daemon.litter import bear

    inheritance = Inheritance.model_validate_json(os.environ.pop("NAVD_INHERITANCE"))
    births = os.environ.pop("NAVD_BIRTHS", None)
    main(bear(sys.argv[1:], int(births), inheritance) if births else sys.argv[1], inheritance)
