"""An actuator for the channel "valves".  Connects as the PG* variables say."""
import select

import psycopg2
from psycopg2.extras import Json


def carry_out(action, args):
    """A real one would move the valve, and must bear being told twice."""
    if args["area"] < 0:
        raise ValueError(f"there is no area {args['area']}")
    print(f"{action} area {args['area']}", flush=True)
    return {"opened": args["area"]}


def serve_one(cursor):
    cursor.execute("SELECT id, action, args FROM deal.claim('valves', 1)")
    claimed = cursor.fetchone()
    if claimed is None:
        return False
    action_id, action, args = claimed
    try:
        result = carry_out(action, args)
    except Exception as error:
        cursor.execute("SELECT deal.fail(%s, %s)", (action_id, str(error)))
    else:
        cursor.execute("SELECT deal.ack(%s, %s)", (action_id, Json(result)))
    return True


def main():
    connection = psycopg2.connect("")
    connection.autocommit = True
    cursor = connection.cursor()
    cursor.execute("LISTEN valves")
    while True:
        connection.notifies.clear()
        # A notification can come in with the result of an empty claim.
        if not serve_one(cursor) and not connection.notifies:
            select.select([connection], [], [], 5)
            connection.poll()


main()
