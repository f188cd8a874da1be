/*
 * agenda.c
 *	  One rule's matches that wait for their windows to close.
 *
 * Matches nearly always fall due in the order in which they were made, and then
 * a list will do.  Those that would be out of order in it go to a heap.
 */
#include "postgres.h"

#include "engine/agenda.h"

static bool
goes_before(const Waiting *a, const Waiting *b)
{
	return a->due != b->due ? a->due < b->due : a->serial < b->serial;
}

/* A pairing heap yields its greatest node. */
static int
compare_waiting(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
	return goes_before(pairingheap_const_container(Waiting, node, a),
					   pairingheap_const_container(Waiting, node, b))
			   ? 1
			   : -1;
}

void
agenda_init(Agenda *agenda)
{
	*agenda = (Agenda){.stragglers.ph_compare = compare_waiting};
}

void
agenda_add(Agenda *agenda, Waiting *waiting)
{
	waiting->serial = agenda->next_serial++;
	agenda->count++;
	if (agenda->head != NULL && waiting->due < agenda->tail->due)
	{
		pairingheap_add(&agenda->stragglers, &waiting->node);
		return;
	}

	waiting->next = NULL;
	if (agenda->head == NULL)
		agenda->head = waiting;
	else
		agenda->tail->next = waiting;
	agenda->tail = waiting;
}

/* Returns NULL if nothing waits. */
Waiting *
agenda_first(const Agenda *agenda)
{
	if (pairingheap_is_empty(&agenda->stragglers))
		return agenda->head;

	Waiting *straggler = pairingheap_container(Waiting, node, agenda->stragglers.ph_root);

	return agenda->head != NULL && goes_before(agenda->head, straggler) ? agenda->head
																		: straggler;
}

/* Returns NULL if nothing waits. */
Waiting *
agenda_take(Agenda *agenda)
{
	Waiting *first = agenda_first(agenda);

	if (first == NULL)
		return NULL;
	if (first == agenda->head)
		agenda->head = first->next;
	else
		(void) pairingheap_remove_first(&agenda->stragglers);
	agenda->count--;
	return first;
}
