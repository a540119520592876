/* The program of memmon run gets the descriptors that memmon got: all of them, no others, and to itself. */
#pragma once

/* Call before any library opens one. */
void descriptors_note_inherited(void);

/* Has all others closed at exec, which libcurl's are not. */
void descriptors_hide_own(void);

/* Lets go of all but standard error, or else the other end of a pipe would not see the program close it. */
void descriptors_release_inherited(void);
