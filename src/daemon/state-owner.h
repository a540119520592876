/* Gives the state folder to the daemon's user, as systemd's StateDirectory= does. */
#pragma once

#include "helper/privilege.h"

/* Makes the folder if need be, and returns a descriptor. One that holds other files too stays as it is: the
 * daemon gets a folder inside it, to which its files are moved. */
int state_folder_hand_over(const char *path, const Login *user);
