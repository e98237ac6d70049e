"""The interface that every model stands behind, and the loading of whatever the user names as one."""
