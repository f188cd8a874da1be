/*
 * proposal.h
 *	  PROPOSE: offering ranked options, and following the one that is chosen.
 */
#ifndef DEAL_PROPOSAL_H
#define DEAL_PROPOSAL_H

#include "reaction/run.h"

extern const Step *proposal_make(Strand *strand, const Step *step);
extern const Step *proposal_conclude(Strand *strand);

#endif
