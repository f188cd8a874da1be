/*
 * table.c
 *	  A result in aligned columns, one line for each row.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "client/output.h"
#include "client/printable.h"
#include "client/table.h"

#define HEADING (-1)
#define GUTTER 2

/* The caller frees the result. */
static char *
cell_text(const PGresult *result, int row, int column)
{
	return printable(row == HEADING ? PQfname(result, column)
									: PQgetvalue(result, row, column));
}

static int
screen_width(const char *text)
{
	int width = 0;

	for (; *text != '\0'; text += PQmblen(text, PG_UTF8))
		width += PQdsplen(text, PG_UTF8);
	return width;
}

static int
column_width(const PGresult *result, int column)
{
	int widest = 0;

	for (int row = HEADING; row < PQntuples(result); row++)
	{
		char *text = cell_text(result, row, column);
		int width = screen_width(text);

		widest = Max(widest, width);
		pfree(text);
	}
	return widest;
}

static void
print_row(const PGresult *result, int row, const int *widths)
{
	StringInfoData line;
	int padding = 0;

	initStringInfo(&line);
	for (int column = 0; column < PQnfields(result); column++)
	{
		char *text = cell_text(result, row, column);

		if (*text != '\0')
		{
			appendStringInfoSpaces(&line, padding);
			appendStringInfoString(&line, text);
			padding = 0;
		}
		padding += widths[column] - screen_width(text) + GUTTER;
		pfree(text);
	}
	output_line(line.data);
	pfree(line.data);
}

void
table_print(const PGresult *result)
{
	int *widths = pg_malloc(PQnfields(result) * sizeof(int));

	for (int column = 0; column < PQnfields(result); column++)
		widths[column] = column_width(result, column);
	for (int row = HEADING; row < PQntuples(result); row++)
		print_row(result, row, widths);
	pg_free(widths);
}
