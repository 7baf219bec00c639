"""How the watchdog starts a child: `python -m appliance.daemon NAME`."""

import gc
import os
import sys

if __name__ == "__main__":
    gc.disable()  # Until the imports are done. They leave next to no garbage, and looking for it slows them by a tenth.
    from appliance.daemon.child import main

    main(sys.argv[1], os.environ.pop("NAVD_INHERITANCE"))
