"""Read Tidemark's profiles as pandas data frames: `tidemark.load("app.tidemark")`."""

from tidemark._errors import ProfileError, ProfileWarning, UnfinishedError
from tidemark._profile import Profile, load

__all__ = ["Profile", "ProfileError", "ProfileWarning", "UnfinishedError", "load"]
